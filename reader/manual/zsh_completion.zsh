# `_tracereader_table COMMAND` sets `specs`, for _arguments.

_tracereader() {
    local -a specs
    local dashes=${words[(i)--]}

    if ((dashes < CURRENT)); then
        shift $dashes words
        ((CURRENT -= dashes))
        _normal
    elif ((CURRENT == 2)); then
        _tracereader_table ''
        _arguments $specs ':command:_tracereader_commands'
    elif [[ $words[2] == help ]]; then
        _tracereader_commands
    else
        shift words
        ((CURRENT--))
        _tracereader_table $words[1]
        _arguments -s $specs
    fi
}

_tracereader "$@"
