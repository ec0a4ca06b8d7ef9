"""The kernels that search sets: one ``.pyx`` for each way of judging them.

    tile.pyx        what goes in and comes out; the same for every instruction set
        |
    sweep.pxi       visits the sets of a box
    subset.pxi      for three members or more: moves the first one's minority samples together
    linked.pxi      for pairs in tall data: counts a variable from its neighbour in LD
    counter.pxi     counts or sums minority cells, for a batch of last members at a time
    lanes.pxi       lays those across the vector lanes, singly or in pairs
    splits.pxi      sorts the samples into cells
    screen.pxd      completes their tables, and bounds their scores
    judge.pxi       what every judge shares
        |
    search.pyx      G², BOOST, the Bayes factor
    adjusted.pyx    the additive and genotypic statistics, from sums of residuals
    folds.pyx       MDR
    beams.pyx       what a variable adds to a beam; it has a loop of its own in place of the sweep

The ``.pxi`` files hold classes with vector fields. Those differ between instruction sets, so each
kernel compiles its own copy.
"""
