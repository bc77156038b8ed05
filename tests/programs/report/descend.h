/* Gives one function many stacks. */
#pragma once

/* Each bit of `way` picks one of two calls. */
static inline void descend(int depth, unsigned way, void (*act)(void))
{
    if (!depth)
        act();
    else if (way & 1)
        descend(depth - 1, way >> 1, act);
    else
        descend(depth - 1, way / 2, act);
}
