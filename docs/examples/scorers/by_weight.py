"""One set of constants for the lighter subjects, and one for the heavier."""


def partition(data):
    is_light = data["Wt"] < 70
    yield data[is_light].named("under 70 kg")
    yield data[~is_light].named("70 kg and over")
