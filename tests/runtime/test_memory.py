import resource

import jax
import jax.numpy as jnp
import numpy as np

from skeljax.runtime import memory
from skeljax.runtime.hardware import Hardware


def step(megabytes):
    """A program that holds three arrays of that size at once."""

    def program(x):
        parts = jax.lax.optimization_barrier([jnp.full(megabytes << 18, x + n) for n in range(3)])
        return sum(jax.lax.dynamic_index_in_dim(part, x.astype(int)) for part in parts)

    return jax.jit(program, compiler_options=Hardware.here().step_options())


def test_arrays_larger_than_a_piece_compile_in_silence(capfd):
    with memory.compiling_in_pieces():
        assert step(20)(np.float32(1)) == 6
    assert capfd.readouterr().err == ""


def test_a_step_reuses_the_pages_of_the_steps_before_it():
    program, faults = step(30), []
    with memory.compiling_in_pieces(), memory.freed_memory_kept():
        for _ in range(20):
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            program(np.float32(1)).block_until_ready()
            faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
    assert np.median(faults) < 2000  # Fresh memory would be 23,000 pages a step.
