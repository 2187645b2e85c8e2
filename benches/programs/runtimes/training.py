"""With `loader`, the planted `decode` starves the training. Under torchrun, rank 1 also calls the planted `augment`."""

import sys
from typing import Any

import torch


def decode(index: int) -> Any:
    pixels = [0.0] * 512
    for position in range(40_000):
        pixels[position % 512] += (position * index) % 13
    return torch.tensor(pixels)


def augment() -> int:
    moved = 0
    for pixel in range(1_000_000):
        moved += pixel % 5
    return moved


class Pictures:
    def __len__(self) -> int:
        return 1280

    def __getitem__(self, index: int) -> Any:
        return decode(index)


def step(model: Any, optimizer: Any, batch: Any) -> None:
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()


def main(kind: str) -> None:
    torch.set_num_threads(1)
    model: Any = torch.nn.Sequential(torch.nn.Linear(512, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 512))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-9)
    if kind == "loader":
        pictures: Any = Pictures()
        for batch in torch.utils.data.DataLoader(pictures, batch_size=32, num_workers=1):
            step(model, optimizer, batch)
        return
    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(model)
    for _ in range(40):
        if torch.distributed.get_rank() == 1:
            augment()
        step(model, optimizer, torch.rand(512, 512))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
