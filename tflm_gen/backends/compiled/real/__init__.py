"""Lowerings of float operators, in floating or fixed point, and of recurrent loops."""
