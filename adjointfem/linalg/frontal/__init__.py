"""A multifrontal solver for the small fronts of plane meshes, where general libraries are slow.

Such a problem has thousands of fronts of a few dozen unknowns, so its time goes into overhead and
not into arithmetic. Here every inner loop is a whole number of SIMD vectors.
"""
