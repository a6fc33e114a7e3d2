"""Chi-squared, with a standard deviation for each point."""


def score(form, group, fit):
    return -fit(form, group, weights=group["sigma"] ** -2).loss
