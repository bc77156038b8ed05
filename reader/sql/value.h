/* One cell of a table or of a query's result. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sql_value {
    enum { SQL_NULL, SQL_INTEGER, SQL_REAL, SQL_TEXT } type;
    union {
        int64_t integer;
        double real;
        const char *text; /* raw */
    };
};

#define SQL_NO_VALUE ((struct sql_value){.type = SQL_NULL})

static inline struct sql_value sql_integer(int64_t integer)
{
    return (struct sql_value){SQL_INTEGER, .integer = integer};
}

/* SQLite has only signed integers. */
static inline struct sql_value sql_number(uint64_t number)
{
    return sql_integer((int64_t)number);
}

static inline struct sql_value sql_number_if(bool known, uint64_t number)
{
    return known ? sql_number(number) : SQL_NO_VALUE;
}

static inline struct sql_value sql_real(double real)
{
    return (struct sql_value){SQL_REAL, .real = real};
}

/* `text` may be NULL. */
static inline struct sql_value sql_text(const char *text)
{
    return text ? (struct sql_value){SQL_TEXT, .text = text} : SQL_NO_VALUE;
}
