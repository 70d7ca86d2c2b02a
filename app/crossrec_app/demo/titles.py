"""Invented titles that show an item's theme at a glance."""

_WORDS = {
    "space": (
        "Orbital Silent Distant Crimson Frozen Binary Drifting Outer",
        "Nebula Comet Starship Moon Galaxy Rocket Planet",
    ),
    "crime": (
        "Stolen Crooked Midnight Missing Guilty Forged Unsolved Cold",
        "Alibi Witness Heist Verdict Detective Ransom Motive",
    ),
    "romance": (
        "Tender Secret Summer Reckless Faithful Blushing Stormy Shy",
        "Kiss Wedding Promise Sweetheart Courtship Valentine Embrace",
    ),
    "fantasy": (
        "Enchanted Cursed Elder Runic Winged Spellbound Fabled Ashen",
        "Dragon Wizard Throne Amulet Griffin Quest Sorceress",
    ),
    "food": (
        "Salted Smoky Golden Spiced Buttery Pickled Honeyed Rustic",
        "Kitchen Feast Bakery Supper Orchard Pantry Banquet",
    ),
    "sea": (
        "Sunken Tidal Windward Coral Stranded Briny Foggy Becalmed",
        "Harbour Schooner Lighthouse Voyage Reef Mariner Anchor",
    ),
    "history": (
        "Imperial Fallen Ancient Bronze Besieged Exiled Royal Gilded",
        "Empire Legion Dynasty Treaty Citadel Pharaoh Crusade",
    ),
    "horror": (
        "Haunted Hollow Creeping Buried Pale Howling Nameless Grim",
        "Crypt Phantom Cellar Nightmare Ghoul Seance Graveyard",
    ),
}
_PATTERNS = {"books": "The {} {}", "films": "Return of the {} {}", "music": "{} {} Blues"}

THEME_NAMES = tuple(_WORDS)


def title(domain: str, theme: int, item: int) -> str:
    """Up to 56 consecutive items of a theme get different titles."""
    adjectives, nouns = (words.split() for words in _WORDS[THEME_NAMES[theme]])
    shifted = item + 11 * list(_PATTERNS).index(domain)
    return _PATTERNS[domain].format(adjectives[shifted % len(adjectives)], nouns[shifted % len(nouns)])
