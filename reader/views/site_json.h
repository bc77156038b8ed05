/* The keys that every JSON view gives to sites and profiles. */
#pragma once

#include "reader/analyses/code/codes.h"
#include "reader/analyses/profile.h"
#include "reader/base/json.h"

/* "bytes" and "blocks". */
void json_amount(struct json *json, struct amount amount);

/* "function" and "module", and for a line "file" and "line". `code` may be NULL. */
void json_code(struct json *json, const struct code *code);

/* "certainty" and "note". */
void json_certainty(struct json *json, const struct profile *profile);
