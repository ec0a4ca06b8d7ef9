"""The methods that DASSO-MB was published against."""
