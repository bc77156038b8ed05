# shellcheck shell=bash
# `_tracereader_table COMMAND` sets `operand`, and for each of `options` its value: a kind of word,
# then any choices. A flag's is empty.

# _tracereader_offer "KIND CHOICE..." PREFIX
_tracereader_offer() {
    case ${1%% *} in
    choice) mapfile -t COMPREPLY < <(compgen -W "${1#* }" -- "$2") ;;
    pid) mapfile -t COMPREPLY < <(cd /proc && compgen -d -X '[!0-9]*' -- "$2") ;;
    program) mapfile -t COMPREPLY < <(compgen -c -- "$2") && compopt -o filenames ;;
    file) compopt -o default ;;
    folder) compopt -o dirnames ;;
    esac
}

# _tracereader_program INDEX PREFIX: the words from INDEX on are another program's.
_tracereader_program() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif (($1 == COMP_CWORD)); then
        _tracereader_offer program "$2"
    else
        _tracereader_offer file
    fi
}

_tracereader() {
    local -A options
    local operand command='' value='' index word
    COMPREPLY=()
    _tracereader_table ''

    # bash makes three words of --name=value.
    for ((index = 1; index < COMP_CWORD; index++)); do
        word=${COMP_WORDS[index]}
        if [[ $value ]]; then
            [[ $word == = ]] || value=''
        elif [[ $word == -- ]]; then
            _tracereader_program $((index + 1)) "$2"
            return
        elif [[ $word == -* ]]; then
            value=${options[$word]-}
        elif [[ ! $command ]]; then
            command=$word
            _tracereader_table "$command"
        elif [[ $operand == program ]]; then
            _tracereader_program "$index" "$2"
            return
        fi
    done

    if [[ $value ]]; then
        _tracereader_offer "$value" "$2"
    elif [[ $2 == -* ]]; then
        _tracereader_offer "choice ${!options[*]}" "$2"
    else
        _tracereader_offer "$operand" "$2"
    fi
}

complete -F _tracereader tracereader
