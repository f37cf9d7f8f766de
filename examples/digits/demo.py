"""Read four drawn digits at once with the model that `train.py` made."""

import asyncio
from pathlib import Path

import asyncgraph as ag

INK = {" ": 0, ".": 5, "+": 10, "#": 16}
DRAWINGS = """\
|  .##.  |  +##.  |   .#.  |  +###+ |
|  #++#. | .#++#  |   #+   |  ++.#+ |
| .#  +# |  . .#  |  +#    |    .#. |
| .#  .# |    +#  | .#. #. |  .+##+ |
| .#  .# |   .#.  | +#.+#+ |  +##+. |
| .#  +# |   #+   | +####. |   +#   |
|  #++#. |  ##+++ |    #+  |   #+   |
|  .##.  |  +####.|    #.  |  +#    |"""


def drawn_images():
    rows = [line.strip("|").split("|") for line in DRAWINGS.splitlines()]
    return [[[INK[mark] for mark in row] for row in image] for image in zip(*rows, strict=True)]


async def main():
    graph = ag.load_graph(Path(__file__).with_name("model.pb"))
    async with ag.Session(graph) as session:
        print("The model runs as this generated code:\n")
        print(await session.source("probabilities:0", ["images:0"]))

        async def read(image):
            (scores,) = await session.run("probabilities:0", {"images:0": [image]}, timeout=5)
            return f"{scores.argmax()} ({scores.max():.0%})"

        answers = await asyncio.gather(*map(read, drawn_images()))
    print("Four concurrent runs read these drawings:\n")
    print(DRAWINGS)
    print("".join(f" {answer:^8}" for answer in answers))


if __name__ == "__main__":
    asyncio.run(main())
