"""The experiment written the plain way: one run, one node at a time, with its numbers spelt out."""

import torch

X = torch.linspace(0.5, 2.0, 50, dtype=torch.float64)


def output(logits):
    if len(logits) == 1:
        weight_of_x, weight_of_one = torch.softmax(logits[0], dim=0)
        return weight_of_x * X + weight_of_one
    half = len(logits) // 2
    return torch.exp(output(logits[:half])) - torch.log(torch.clamp(output(logits[half:]), min=1e-8))


def loss(logits, y):
    return torch.mean((output(logits) - y) ** 2)


def train(start, y, iterations):
    """The loss after 0, 1, ..., `iterations` steps, and the final logits."""
    logits = start.clone().requires_grad_()
    optimizer = torch.optim.Adam([logits], lr=0.05)
    curve = []
    for _ in range(iterations):
        optimizer.zero_grad()
        value = loss(logits, y)
        value.backward()
        optimizer.step()
        curve.append(value.item())
    return [*curve, loss(logits, y).item()], logits.detach()
