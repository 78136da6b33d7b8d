"""Palettes, as `#rrggbb`. Two more digits make a colour see-through."""

from __future__ import annotations

WHITE, BLACK, STEEL, SHADOW, GLARE = "#fbfbf8", "#1e2024", "#b9c0c7", "#00000030", "#ffffff28"
RED, GREEN, YELLOW, HANDLE = "#d3352f", "#3f9a48", "#f2c230", "#b9803f"
BOLD = ("#c23232", "#1f5cab", "#1d7d54", "#d4681a", "#6a3fa0", "#10808c", "#b02a68", "#27386b")
PALE = ("#e9e1d0", "#d3e2ea", "#dbe6d2", "#efdcd3", "#e2dcec", "#f0e7c2", "#dadde0", "#c5dcd9")
PAPER = ("#ffffff", "#fbf8ee", "#f3f6f9", "#f8f3e4")
INK = ("#15171a", "#14244d", "#33231c")
WOOD = ("#b98450", "#9a6438", "#d0a570", "#7d5132", "#c49566")
METAL = ("#b9c0c7", "#c9a64e", "#8d959d", "#bd7f55", "#d5d9dc")
CLOTH = ("#3d6fb0", "#2f8f8a", "#a63c42", "#50794a", "#d9a13b", "#7a5ca3", "#d9784e", "#5b6b7d", "#8fb7dc")
DARK = ("#26303f", "#34363b", "#27405e", "#43372f", "#2c4038")
SKIN = ("#f4cfae", "#e8b48c", "#cf9666", "#a96f45", "#7d4e30", "#f0c4a4")
HAIR = ("#231b17", "#231b17", "#3a2416", "#e6c25e", "#7a2812", "#a3a3a3")
SKY = ("#a9d6f2", "#bfe1f3", "#93c6ee", "#cde4ec")
GRASS = ("#5ea84a", "#6db352", "#4f9a48", "#7cb35a")


def shade(colour: str, light: float) -> str:
    """Darker below 1, with 0 black; lighter above it, with 2 white."""
    channels = bytes.fromhex(colour[1:7])
    mixed = (value * light if light <= 1 else value + (255 - value) * (light - 1) for value in channels)
    return "#" + bytes(round(value) for value in mixed).hex()
