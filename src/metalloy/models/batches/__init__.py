"""Float64 likelihoods of several variants at once, one per vector lane.

With variants in the lanes, running sums over samples vectorise, and no variant's arithmetic depends
on another's. Cox models use this for every fit, and the other families for vector effects.
"""
