"""Cuts a search into tiles and runs them.

A search joins four things:

    Space       which sets            space.py, as boxes (boxes.py)
    Statistic   how a set is scored   statistics/
    Reducer     which scores are kept reducers.py
    Backend     what runs a tile      backend.py has the contract, and cpu.py keeps it

`search.search` hands the boxes out to threads or a cluster. What a box costs (costs.py) and which
shard has it (shards.py) is the same on every machine and in every release.
"""
