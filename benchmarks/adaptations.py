"""How often a film's source novel is in its top ten, through HTTP.

python -m benchmarks.adaptations MODELS PAIRS.csv  (columns movie_id, book_id, same_title)
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import mean
from urllib.request import urlopen

import orjson

from app.tables.reader import read_table
from benchmarks.servers import segue_server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("pairs", type=Path)
    options = parser.parse_args()

    columns = ["movie_id", "book_id", "same_title"]
    books: dict[str, set[str]] = defaultdict(set)
    namesakes = set()
    for film, book, same in read_table(options.pairs, columns).frame.select(columns).iter_rows():
        books[film].add(book)
        if same == "True":
            namesakes.add(film)
    hits = {}
    with segue_server(options.models) as url:
        for film, sources in books.items():
            body = {"target": "books", "likes": [{"domain": "movies", "id": film}]}
            with urlopen(f"{url}/recommend", orjson.dumps(body)) as response:
                hits[film] = any(i["id"] in sources for i in orjson.loads(response.read())["items"])
    retitled = [hit for film, hit in hits.items() if film not in namesakes]
    for name, found in (("All films", list(hits.values())), ("Retitled", retitled)):
        print(f"{name}: {sum(found)} of {len(found)}, {mean(found):.1%}")


if __name__ == "__main__":
    main()
