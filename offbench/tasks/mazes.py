"""D4RL's maze grids, row 0 first, and their goals."""

import numpy as np

GRIDS = {
    "umaze": "##### #...# ###.# #...# #####",
    "medium": "######## #..##..# #..#...# ##...### #..#...# #.#..#.# #...#..# ########",
    "large": "############ #....#.....# #.##.#.#.#.# #......#...# #.####.###.# #..#.#.....# ##.#.#.#.### "
    "#..#...#...# ############",
    "open": "####### #.....# #.....# #.....# #######",
    "eval-umaze": "##### #...# #.### #...# #####",
    "eval-medium": "######## #......# #.#.##.# #....#.# ###..### #......# #..##..# ########",
    "eval-large": "############ #..#...#...# ##.###.#.#.# #..#.#.....# #.##.#..##.# #......#...# "
    "#.##.#.#.### #....#.....# ############",
}
POINT_GOALS = {
    "umaze": (1, 1),
    "medium": (6, 6),
    "large": (7, 9),
    "open": (2, 3),
    "eval-umaze": (1, 3),
    "eval-medium": (1, 6),
    "eval-large": (1, 9),
}
ANT_GOALS = {"umaze": (0, 8), "medium": (20, 20), "large": (32, 24)}
"""The corner that each goal is drawn from: U(0, 1) + U(0, 0.5) is added to each coordinate."""
MEAN_GOAL_OFFSET = 0.75
GOAL_RADIUS = 0.5


def walls(maze: str) -> np.ndarray:
    return np.array([[cell == "#" for cell in row] for row in GRIDS[maze].split()])
