#include "reader/commands/export_options.h"

static struct export_settings settings;

const struct option_group export_follow_options = {
    "Following",
    (const struct option_spec[]){
        {"follow", 'f', NULL, "Go on until the processes end, or until Ctrl-C", option_flag,
         &settings.follow, NULL},
        {0},
    },
};

/* Each group is also among those of export_command. */
static const struct {
    enum export_options bit;
    const struct option_group *group;
} groups[] = {
    {EXPORT_TAKES_FOLLOW, &export_follow_options},
};

const struct export_settings *chosen_export_settings(const struct export_format *format,
                                                     GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
        const struct option_spec *given = first_option_given(groups[i].group);
        if (given && !(format->options & groups[i].bit)) {
            fail(error, "--%s does not apply to the format '%s'", given->name, format->name);
            return NULL;
        }
    }
    return &settings;
}
