"""Orange against blue, which colour-blind readers can tell apart (Okabe and Ito's colours)."""

ORANGE = "#D55E00"
BLUE = "#0072B2"
GREY = "#767676"

VERDICT_COLOURS = {"spam": ORANGE, "unsure": GREY, "ham": BLUE}
