"""Quality control, ancestry, linkage and alleles."""
