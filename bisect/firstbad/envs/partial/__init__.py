"""Environments that lack the large parts which few runs use, such as Torch's CUDA libraries.

A file that is left out is still there, as an empty placeholder or as a stand-in for a library. Opening a placeholder,
or calling a stand-in, is noticed. The part is then installed, and the run is made again.
"""
