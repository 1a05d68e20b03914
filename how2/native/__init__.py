"""Inner loops as machine code: Numba compiles them once, and later runs need only LLVM to load them."""
