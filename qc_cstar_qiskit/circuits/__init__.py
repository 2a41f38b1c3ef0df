"""Arrays in, ``QuantumCircuit`` out. Qubit 0 is the lowest bit of an amplitude's index."""
