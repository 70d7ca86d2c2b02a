"""The largest inputs that crossrec takes. docs/api.md lists them for users."""

ID_LENGTH = 256
NAME_LENGTH = 64  # of a domain or an event type
TITLE_LENGTH = 2_000
DESCRIPTION_LENGTH = 20_000
CATEGORIES_PER_ITEM = 100
DOMAINS = 100
ATTRIBUTES = 100  # names in a domain
ATTRIBUTE_LENGTH, ATTRIBUTE_ENTRIES = 2_000, 300  # of a text, and of a list
ATTRIBUTE_NUMBER = 2.0**53  # in absolute value; beyond it, whole numbers would be rounded
PLACEMENTS = 1_000
RUNNING_EXPERIMENTS, ARMS = 50, 10

BODY_BYTES = 16 * 2**20
JSON_FIELDS = 1_000  # in one object
JSON_VALUES, JSON_CONTAINERS = 2_000_000, 200_000  # in a body: all values, and those that are lists or objects
BATCH = 10_000  # events or items in one request
CANDIDATES = 5_000  # items to re-rank or to predict
INLINE_HISTORY = 5_000
CART = 500
EXCLUDED = 50_000
FILTER_LENGTH, FILTER_DEPTH, FILTER_TERMS = 10_000, 20, 100
BOOSTS, BOOST_FACTOR = 10, 1_000
PINS, CAPS = 100, 10
K = 1_000
PAGE = 1_000

ROW_BYTES = 2 * 2**20  # in a file

RATING = 1e6  # in absolute value
AMOUNT = 1e12  # a quantity or a price
