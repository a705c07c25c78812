/* Loops whose accesses are the same on every architecture, for cachegrind and for the model. */
#include <stdint.h>

enum { SIZE = 160 };

void access_memory(volatile uint32_t *memory);

void access_memory(volatile uint32_t *memory)
{
    volatile uint32_t *a = memory, *b = a + SIZE * 256, *c = b + SIZE * 256;
    for (int row = 0; row < SIZE; row += 8) /* a matrix product that walks down B's columns */
        for (int column = 0; column < SIZE; column++) {
            uint32_t sum = 0;
            for (int k = 0; k < SIZE; k++) {
                uint32_t left = a[row * 256 + k];
                sum += left * b[k * 200 + column];
            }
            c[row * 256 + column] = sum;
        }
    uint32_t state = 1;
    for (int i = 0; i < 100000; i++) { /* random updates of 1 MiB */
        state = state * 1664525 + 1013904223;
        memory[state >> 14] += 1;
    }
}

#if __STDC_HOSTED__
int main(int argument_count, char **)
{
    alignas(65536) static uint32_t memory[1 << 18];
    for (int i = 0; i < argument_count; i++)
        access_memory(memory);
}
#endif
