"""`Dataset`: packed levels, target, covariates, names and positions."""
