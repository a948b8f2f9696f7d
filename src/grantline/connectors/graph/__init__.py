"""The `graph` and `link` families: who calls what, and which page reaches which table.

`languages` reads a file into facts. `resolver` works out the values that those stand for, in frames, where `frameworks`
add their findings. `indexing` gathers these into the map of `model`, `atlas` keeps it fresh, and `answers` asks it.
"""
