"""Throughput as an SVG bar chart."""

_WIDTH, _LABELS, _LONGEST_BAR, _ROW, _TOP = 640, 160, 420, 30, 44


def svg(rates):
    height = _TOP + _ROW * len(rates) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" '
        f'width="{_WIDTH}" font-family="sans-serif" font-size="14" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="12" y="26" font-weight="bold">'
        "Tasks a second, each run once and checked twice</text>",
    ]
    for place, (name, rate) in enumerate(sorted(rates.items(), key=lambda item: -item[1])):
        top, length = _TOP + _ROW * place, _LONGEST_BAR * rate / max(rates.values())
        colour = "#1f6feb" if name == "bidproof" else "#9aa4af"
        parts += [
            f'<text x="{_LABELS - 8}" y="{top + 16}" text-anchor="end">{name}</text>',
            f'<rect x="{_LABELS}" y="{top}" width="{length:.0f}" height="22" fill="{colour}"/>',
            f'<text x="{_LABELS + length + 6:.0f}" y="{top + 16}">{rate:,.0f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
