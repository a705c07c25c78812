/* What must hold for any network that a parser accepts. */
#ifndef TESTS_FUZZ_ACCEPTED_H
#define TESTS_FUZZ_ACCEPTED_H

#include "models/networks/network.h"

/* `variety` picks the type of the data and a new size. Frees the network. */
void exercise_network(struct network *network, size_t variety);

#endif
