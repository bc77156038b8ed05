#include "reader/base/containers.h"
#include "reader/manual/manual.h"
#include "reader/manual/words.h"

static void print_word(struct output *out, struct word word)
{
    static const char *const kinds[] = {
        [WORD_FREE] = "free",     [WORD_CHOICE] = "choice ", [WORD_FILE] = "file",
        [WORD_FOLDER] = "folder", [WORD_PID] = "pid",        [WORD_PROGRAM] = "program",
    };
    output_printf(out, "'%s%s'\n", kinds[word.kind], word.choices);
    g_free(word.choices);
}

static void print_value(struct output *out, const struct option_spec *option)
{
    if (option->value_name)
        print_word(out, value_of_option(option));
    else
        output_text(out, "''\n");
}

static void print_options(struct output *out, const struct command *command)
{
    g_autoptr(GPtrArray) options = options_of_command(command);
    output_text(out, "        options=(\n");
    FOR_EACH_POINTER (const struct option_spec, option, options) {
        output_printf(out, "            [--%s]=", option->name);
        print_value(out, option);
        if (option->letter) {
            output_printf(out, "            [-%c]=", option->letter);
            print_value(out, option);
        }
    }
    output_text(out, "        ) ;;\n");
}

void print_bash_tables(struct output *out)
{
    output_text(out, "# bash completion for tracereader, written by its build.\n\n"
                     "_tracereader_table() {\n    case $1 in\n");
    for (const struct command *const *command = all_commands; *command; command++) {
        output_printf(out, "    %s)\n        operand=", (*command)->name);
        print_word(out, operand_of_command(*command));
        print_options(out, *command);
    }
    output_text(out, "    '' | help)\n        operand='choice");
    for (const struct command *const *command = all_commands; *command; command++)
        output_printf(out, " %s", (*command)->name);
    output_text(out, "'\n");
    print_options(out, NULL);
    output_text(out, "    *) operand=free options=() ;;\n    esac\n}\n\n");
}
