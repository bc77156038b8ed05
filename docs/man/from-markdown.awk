# Makes a manual page of a page of docs/. It knows the Markdown that those use: headings,
# paragraphs, lists, tables, code, links and bold. local.am gives the variables.

function replace(text, old, new,    done, at) {
    while ((at = index(text, old))) {
        done = done substr(text, 1, at - 1) new
        text = substr(text, at + length(old))
    }
    return done text
}

# Text that roff must leave as it is.
function literal(text) {
    text = replace(text, "\\", "\\e")
    text = replace(text, "-", "\\-")
    text = replace(text, "'", "\\(aq")
    text = replace(text, "\"", "\\(dq")
    text = replace(text, "…", "...")
    return (text ~ /^\./ ? "\\&" : "") text
}

function embolden(text, mark,    parts, count, i, done) {
    count = split(text, parts, mark)
    for (i = 1; i <= count; i++)
        done = done (i % 2 ? parts[i] : "\\fB" parts[i] "\\fR")
    return done
}

# [label](page.md#part) becomes "label (page.md)".
function without_links(text,    link, label, target) {
    while (match(text, /\[[^]]*\]\([^)]*\)/)) {
        link = substr(text, RSTART + 1, RLENGTH - 2)
        label = substr(link, 1, index(link, "](") - 1)
        target = substr(link, length(label) + 3)
        sub(/#.*/, "", target)
        if (target != "" && !index(target, label))
            label = label " (" target ")"
        text = substr(text, 1, RSTART - 1) label substr(text, RSTART + RLENGTH)
    }
    return text
}

function prose(text) {
    sub(/^ +/, "", text)
    return embolden(embolden(literal(without_links(text)), "`"), "[*][*]")
}

function enter(kind) {
    if (block == kind)
        return
    if (block == "code")
        print ".EE\n.RE\n.nh"
    if (kind == "code")
        print ".PP\n.RS 4\n.EX"
    if (kind == "paragraph")
        print ".PP"
    block = kind
}

# A row is an entry of a list, whose other cells are named after their columns.
function table_row(    cells, count, i) {
    count = split(substr($0, 3, length($0) - 4), cells, / [|] /)
    if (block != "table") {
        enter("table")
        for (i = 1; i <= count; i++)
            columns[i] = cells[i]
        # A title in code is the start that the names below it share.
        stem = split(cells[1], cells, "`") > 1 ? "`" cells[2] "`" : ""
    } else if (cells[1] != "---") {
        print ".TP\n" prose(stem cells[1])
        for (i = 2; i <= count; i++)
            print (i > 2 ? ".br\n" : "") prose(columns[i] ": " cells[i])
    }
}

BEGIN {
    split(page, name, ".")
    printf ".TH %s %s \"\" \"%s\" \"libtrace manual\"\n", toupper(name[1]), name[2], source
    print ".nh\n.ad l\n.SH NAME\n" name[1] " \\- " literal(summary)
    print ".SH SYNOPSIS\n.B " literal(synopsis)
}

/^```/ { fenced = !fenced; enter(""); next }
fenced { enter("code"); print literal($0); next }
/^$/ { if (block == "code") gap = 1; else enter(""); next }
/^    / && block != "item" {
    if (gap && block == "code")
        print ""
    gap = 0
    enter("code")
    print literal(substr($0, 5))
    next
}
/^# / { print ".SH DESCRIPTION"; next }
/^## / { enter(""); print ".SH " prose(toupper(substr($0, 4))); next }
/^### / { enter(""); print ".SS " prose(substr($0, 5)); next }
/^[|]/ { table_row(); next }
/^- / { enter("item"); print ".IP \\(bu 2\n" prose(substr($0, 3)); next }
{ if (block != "item") enter("paragraph"); print prose($0) }

END {
    enter("")
    print ".SH SEE ALSO\n.BR tracereader (1)\n.PP\nThe whole manual, with the pages named here:"
    # A long path may be broken after any slash.
    print replace(literal(docdir), "/", "/\\:")
}
