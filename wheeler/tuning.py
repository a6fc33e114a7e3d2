"""The numbers that steer a search, each with its reason. tests/benchmarks/ablation.py weighs changes.

Evolution's menus of formulas, with how often each is drawn, are tables in proposers/evolve.py.
"""

import math

# Merit, in nats. These decide the winner of runs that are already logged: see docs/selection.md.
NATS_PER_COMPLEXITY = 1.5  # Above the log of the number of forms that one more unit admits.
COMPLEXITY_PER_LOG_ROW = 1 / 3  # With many rows a slight misfit is significant, so the price grows.
NATS_PER_CONSTANT = 1.3  # In each group. AIC's 1 lets too many needless constants through.
CONSTANT_PER_LOG_ROW = 0.35  # The price grows with a group's rows, as in BIC, whose factor is 0.5.
NATS_PER_FREQUENCY = 3.0  # A free frequency finds some pattern in any noise.
NATS_PER_SPREAD = 1.0  # For a population's variance or correlation, as in AIC.
LISTED_DISCOUNT = 0.5  # Off the price of complexity: one of a short list is less likely to fit by luck.
LISTED_SPELLING = 0.1  # What is left of it where such a form pays by its constants and inputs instead.
TWIN_SPELLING = 0.01  # And where the log has the same curves in a cheaper spelling.
PINNED = 0.04  # A hidden number with a larger error than this, or radians for a phase, pays as a constant.
PINNED_SHARE, NAILED = 0.6, 0.001  # Below that it pays this share, which falls to nothing at this error.
PAROCHIAL_UNITS = 2  # Of complexity, for a law of one field: twenty such are as likely as one of all fields.
VARIANT_UNITS = 1.5  # The same for a listed form that was made simpler, or whose signs are not the law's.
CLASSICS_KEPT, HOPEFULS_KEPT = 3, 12  # However dominated: the best classic laws, and those that may lead.
UNSOUND_ONCE, UNSOUND_EACH = 20.0, 2.0  # For undetermined constants, and for each group that has them.
VAGUE, RUN_OFF = 3, 100  # An error, and a distance from the groups' median, as factors on a constant.
NAMED_DISCOUNT = 0.02  # Just enough for a classic law to win a tie.
PRIOR_ROWS = 3.0  # The weight of the other groups in the estimate of one group's noise.
MOST_CAUTION = 5.0  # Tails heavier than this come of misfit, and would leave no form worth its price.
MOST_CAUTION_IF_LEARNT = 1.5  # Where the noise was learnt, heavier tails than this are in its model.
CAUTION_ROUNDS = 2  # Higher prices may change the leader, whose tails then set the prices anew.
TIE_ERRORS, TIE_GROUPS = 2.0, 5  # A lead over a classic law must be so many of its errors, given such groups.
SPECIAL_CASE = (
    1.5  # Nats. A larger law that loses so much in a quarter of the groups does not hold the leader.
)
TIE_A_ROW = 0.3  # But one of so many nats a row, or residuals a third larger, is never a tie.
CLOSE_NATS = 3.0  # Odds of 20 to 1: a form within this of the winner is a rival.
MOST_RIVALS, RIVAL_EXTRA_COMPLEXITY = 3, 2  # A few to read, of about the winner's size.
DECISIVE_NATS = 10.0  # A contest between policies takes this much, and one nat more for each group.
SMALLEST_CAMP, SPLIT_GROUPS = 2, 200  # One odd group is a poor fit, and no law. A pair is sought on so many.
CAMP_SHARE = 0.15  # Of the groups. A form that is the best in so many is kept, however it fits the rest.
POOR_FIT, POOR_FIT_BY_CHANCE = 4, 24  # Times the median variance; the second is divided by the spare rows.

# The loop.
CLOSING = 0.96  # The share of the budget after which the leaders are simplified before anything else.
GRACE_SECONDS = 0.5  # For tasks to hand in what they have when time is up.
OVERTIME_SECONDS, OVERTIME_BASELINES = 20, 200  # A given form that takes longer than both together has hung.
BARREN_TASKS = 200  # So many in a row with nothing new, and there is nothing left to find.
FEW_WORKERS = 4  # With more, the main process has no time to be one of them.
TASKS_PER_WORKER = 3  # In flight. More would keep no worker busier, and would breed from staler parents.
# Under --max-forms the tasks in flight must not depend on the workers. They grow as the archive settles.
FIRST_IN_FLIGHT, MOST_IN_FLIGHT, COMMITS_PER_EXTRA_TASK = 3, 48, 6
FIRST_CHECKPOINT = 32  # Tasks. The leader is logged then and at each doubling, in case the search is killed.
RESUMED_FORMS = 200  # The best of a log that a resumed search starts from: more than an archive holds.
MAX_CONSTANTS = 16  # More than any law has, and the engine's cost grows with their square.
MAX_COMPLEXITY = 120  # Several lines of algebra.

# Settling, when no budget is given.
PATIENT_TURNS, PLAIN_LAW = 45, 12  # That a leader of this complexity, or a classic law, must go unbeaten.
CLOSE_R2, DOUBTFUL_PATIENCE = 0.95, 4  # One that explains less must last so many times as long.
NEWS = 1.0  # Nats that a new leader must gain for the wait to begin again.
STILL_IMPROVING = 0.75  # A search whose leader came after this share of its work was cut short.

# Learning the noise.
FIRST_REVIEW, REVIEW_GROWTH = 6, 1.5  # Tasks. A review costs as much as two, so they come ever more rarely.
LAST_REVIEW = 0.8  # The share of the budget after which a change of noise could not be followed through.
STEPS_PER_DOUBLING = 2  # Floors and drifts are rounded, so that other searches of the data come to the same.
MOST_WEIGHINGS = 8  # Each has the archive fitted anew, and noise that has not settled by then never will.
BETTER_NOISE = 6.0  # Nats that other noise of the same kind must gain, to be worth that in mid-search.
BETTER_NOISE_A_ROW = 0.02  # And so many for each row.
DEAR_ROWS = 3_000  # With more in the panel, reviews are rarer, and fewer forms are judged anew.
STILL_GAINING = 0.05  # Nats a row. While the best fit gains more between reviews, they wait.
NEAR_WEIGHTS = 0.5  # The scatter of the log of the screen's weights about the right ones that is put up with.
SMOOTH = 0.85  # Where a form misses, residuals that are more correlated than this are its miss, and no drift.
GLASSY = 0.99  # And so are any that are more correlated than this, as those of noise-free data are.
FAR_OFF = 1.5  # A prediction that is out by more than this factor is no guide to its row's noise.
DWARFED, DWARFED_SHARE = 30, 0.15  # Noise leaves at most 3% of rows so many times below its own size.
DECADES = 5, 30, 1000  # Spreads of a target that suggest relative noise, on ever less other evidence.
GROSS_MISS = 0.25  # A relative error that a search should have come below by the time that it works on piles.
NOISELESS = 1e-11  # Of the variance.
FINAL_REVIEWS = 2  # If the winner shows other noise than was assumed, the best forms are judged anew.
REJUDGED_LEADERS, REJUDGED_LAWS = 12, 8  # Beside the front.
STILL = 0.1  # Standard errors. A last fit of the leader that moves it less is not worth a line.

# A task.
BROOD, SLOW_BROOD = 100, 6  # Forms screened: some 20 ms of work. The second is for a scorer with no proxy.
LISTED_EVERY = 5  # Turns from one batch of EML trees, or of laws on other inputs, to the next.
READY_FORMS = 50  # Ready-made forms in one task, so that the catalogue is spread over the workers.
QUOTA, SLOW_QUOTA = 3, 1  # Forms of a brood that get a full fit. The second is for a scorer in Python.
COSTLY_ROWS, COSTLY_QUOTA = 3000, 2  # With more rows, a full fit costs as much as screening 30 forms.
FAR_BEHIND = 20  # Nats on the screen. Then a task fits just one form that is so far behind the best.
READY_QUOTAS = 8  # Ready-made forms differ more than siblings do, so more deserve a full fit.
SIZE_LEEWAY = 3  # Over a task's largest complexity, since simplifying a draft can lengthen it.
STALE_SHIFT = 0.3  # A constant that the screen moved by this share of itself no longer starts other groups.
MOSTLY_NEGATIVE = 2  # A constant is written with a minus if so many times more groups have it negative.
POLE_ROWS, POLE_STEP = 500, 3  # A group needs so many rows to show a pole, which must raise them so much.
RADIANS_A_ROW = 10  # More is aliasing. Even spacing resolves pi, and uneven spacing somewhat more.

# The screen.
SCREEN_ROWS = 100  # Groups are added until they hold so many, which tells a good form from a bad one.
FEWEST_SCREENED, MOST_SCREENED = 3, 10  # Groups: enough to lend each other constants, and still cheap.
TRIAL_GROUPS = 2  # Where the scorer itself must screen, and every call is dear.
SCREEN_SLACK = 1.0  # Nats. The screen sees few rows, so a form may miss its threshold by this much.
TWIN_NATS = 0.01  # Forms whose fits are closer are the same curves, written differently.
REFIT_TOLERANCES = 100  # A new fit of a known form must be better by so many times that, or it is no news.

# Denoising the screen's rows.
DENOISED_FROM = 4  # Times the rows that the screen sees. A smaller group has little more to tell.
SMOOTHING_TERMS, ROWS_PER_TERM = 200, 12  # Each term lets through as much noise as one of the screen's rows.
DENOISED_QUOTA = 4  # Full fits in a task. Few forms pass such a screen, and those are close rivals.
NOISE_KEPT = 0.7  # Of what a row would have, as the mean of all that it stands for.
STILL_A_PATTERN = 0.1  # A correlation between neighbours' residuals: the smooth has missed something.
MOSTLY_MISFIT = 0.33  # That of signs, where half of the variance is no noise.
BETTER_GUIDE = 10.0  # Nats that the closest fit must gain, for the rows to be smoothed anew.

# A scorer in Python.
AUDITION_GROUPS = 4  # It judges a form on so many before it sees them all.
FAVOURITES, OUTSIDERS = 2, 0.4  # Auditions for each full fit: the screen's best, and those drawn by lot.
SCORER_SHARE, FIRST_CREDIT = 0.9, 1.0  # Its seconds for each of the engine's, and those that it starts with.
DEAR_FINALISTS, DEAR_LEADERS = 14, 7  # Fitted in full under its loss: in all, and before the Pareto front.

# The archive.
DEPTH = 4  # A form stays until so many others are no larger and fit better. 1 would be the Pareto front.
MOST_FAILED, MOST_FAILED_IF_GIVEN = 0.5, 0.99  # The share of groups on which a form may fail, and breed.

# Groups that are too small to stand alone: most laws have three or four constants.
# At most so many rows in a usual group, and groups enough for a population.
SPARSE_ROWS, SPARSE_GROUPS = 4, 8
POPULATION_PANEL = 200  # Groups. A population's fit costs little more for so many than for a few.
OUT_OF_REACH = 30.0  # Nats behind the leader, at which a population's fit is given up.
SPREAD_CURVES = 30  # Groups whose curves show how far the rows scatter about one curve for all.

# Large data.
WHOLE_GROUPS, PANEL_ROWS = 64, 16_000  # Beyond these, a full fit costs more than screening a brood.
PANEL_GROUPS, EXTREME_GROUPS = 32, 16  # Spread over all groups, and holding an input's extreme.
AMPLE_ROWS = 20  # A group of this size is as fit for the panel as a larger one.
FINALIST_GROUPS, FINALIST_ROWS = 400_000, 40_000_000  # In all: a log that opens, and fits, in seconds.
FEWEST_FINALISTS, MOST_FINALISTS = 4, 120  # The winner needs rivals; an archive holds about 100 forms.
FINALISTS_TIME, CHECKPOINTS_SHARE = 0.3, 1 / 3  # The most of --time for them, and of them for checkpoints.
POOLED_SECONDS, POOLED_TIME = 2.0, 0.1  # The pooled score is an aside: it gets this, and this share, of time.

# The buffer.
ISLANDS = 6  # Fewer than FunSearch's 10, for searches of seconds and not of days.
TEMPERATURE = 0.25  # In nats a row. The buffer's own 0.1 breeds from little but the leader.
RESET_EVERY = 150  # Prompts. The buffer's own clock would make a run unrepeatable.
CLUSTER_STEP = 0.02  # Nats a row. Forms that differ by less in every group fall into one cluster.

# Evolution: whom to breed from, and how large.
FROM_BUFFER = 0.2  # The share of broods whose parent the buffer draws. The rest go round the archive.
TURN_SIZE_OFFSET = 8  # Added to a parent's complexity in taking turns, or the tiniest would get them all.
MODEST = 22  # A complexity that every brood may reach. Large forms fit anything, and crowd the law out.
CEILING_GROWTH = 1.5  # Times the root of the turns: large forms come once small ones are used up.
HEADROOM, GIVEN_HEADROOM = 14, 1.5  # Room for one more term than the leader has; a given one may grow more.
PARENT_HEADROOM = 6  # Any parent has room for one more factor.
NODES_PER_COMPLEXITY = 0.75  # Drafts are measured in nodes, which is cheaper.
STONES, DRAFTS_PER_STONE = 50, 6  # Stepping stones in a brood. About a third of their drafts are new.
FIRST_FAR, FAR_PER_BROOD, MOST_FAR = 0.3, 0.15, 0.9  # The chance of two moves, as single moves are used up.
LITTLE_ROOM = 8  # Nodes. With less, a stepping stone is the smaller of two, to leave room for the next move.
MOSTLY_FINITE = 0.97  # Of rows. A piece such as log(x) stays in use if a few rows have x = 0.
# Evolution: chances, each with those before it on its line. Adding a term or factor succeeds most often.
GRAFT_AT_ROOT, GRAFT, WRAP, SWAP_PIECE = 0.12, 0.45, 0.65, 0.77  # The rest alter one node.
PIECE_OF_MATE, PIECE_OF_SELF, WRAPPED_PIECE = 0.15, 0.2, 0.35  # The rest are from the menu.
SWAP_FUNCTION, REWRAP = 0.3, 0.7  # The rest drop the function.
TRADE_OPERAND = 0.4  # In place of only dropping a term or factor.
FACTOR_OUT = 0.3  # Of the terms that are not traded.

# Enumeration.
NEIGHBOUR_BROODS = 3  # Enough for each function around each part of most forms. The smallest go first.
SMALL_FORMS_SHARE, NEIGHBOURS_SHARE = 1, 0.3  # The most of the turns that each takes.

# Grafting.
GRAFTING_SHARE = 0.7  # Of evolution's broods. It tries five times the forms, but of fewer kinds.
HOSTS, HOSTS_PER_STONE, GRAFTED = 14, 2, 500  # In a task, and about how many forms they make.
LARGEST_ARGUMENT, ON_AN_ARGUMENT = 12, 0.35  # Nodes in a part that pieces are put around; the chance of that.
# In the first round: in all, at the least; and of each group, at most.
RACE_ROWS, RACE_ROWS_EACH = 32, 64
RACE_SHARE, RACE_WINNERS = 0.1, 8  # Those that go on to all the screen's groups; and those that are built.

# Pursuits.
PURSUIT_TURNS = 3  # One fits 100 to 300 forms.
FIRST_PURSUIT = 18  # The turn by which the small forms of one input have been tried.
OPENINGS_SHARE, PURSUITS_SHARE = 0.4, 0.3  # The most of the turns for those from scratch, and from a leader.
URGENT_OPENINGS = 4  # With several inputs, the first few find most laws, and get twice the share.
FEW_INPUTS = 3  # With more, a law is likelier to be made of products than of terms in one input.
PATIENCE, TURNS_PER_PATIENCE = 4, 6  # Turns in a row that may find nothing better; and the most in all.
ADDITIONS = 7  # Of a scan's best terms, so many are fitted in one turn.
PURSUED_CONSTANTS, PURSUED_COMPLEXITY = 13, 80  # Room for a law, and for wrong terms that will go again.
TERM_CONSTANTS = 6  # More in one term follow any curve, and cannot be taken apart again.
PILE_CONSTANTS, PILES_TURN = 6, 60  # A form with more is a pile, and gets little work before this turn.
SIZE_GRAIN = 4  # Forms within so much complexity of each other compete as being of one size.
# With more than the first, a lasting leader is pursued on up to the second.
MORE_ROWS, CLOSE_ROWS = 600, 4096

# The scan of residuals. Its cost is rows times places times the library's columns.
LIBRARY_COLUMNS, LIBRARY_CELLS, LIBRARY_INPUTS = 1500, 2_000_000, 10
SCAN_PLACES, CARRYING_INPUTS = 16, 3  # The second is how many inputs may multiply any term of the library.
SCAN_CHOICES = 200  # The best are proposed, but not all at one place.
CHOICES_PER_PLACE, CHOICES_IN_A_SUM = 3, 9  # The second is where all the places are in one sum.

# Products of powers.
MOST_REFITTED = 44  # Exponents and other constants in one fit. The engine has room for 50.
ROUND_ENOUGH = 0.06  # An exponent this near to a half is tried only as that.
MOST_DIRECTIONS, DIRECTIONS = 1100, 2  # Products tested as a function's argument (all of 7 inputs), and kept.
DIRECTION_ROWS = 512  # With more rows, fewer products are tested.
FUNCTIONS_OF_PRODUCTS = 6  # The best in logarithms, which are then fitted.

# Ratios of sums.
# As terms, the least first; and the most that their exponents add to.
MOST_PRODUCTS, LARGEST_PRODUCT = 700, 6
BEAM = 48  # Choices of terms that are followed at once.
OPPOSITE_SLOPES = 0.3  # The sum of two inputs' slopes, over their difference, below which they are paired.

# The catalogue.
MOST_PLACEMENTS = 30  # Of one law: every pair of the six inputs that tell most.

# Reduction.
LEADERS, CLOSING_LEADERS = 3, 6  # Reduced even if dominated; and all that is reduced while closing.
SHARING_SLACK, MOST_SHARED = 5.0, 5  # Nats by which its worth may be misjudged; constants tried for it.
FIRST_SHARINGS, TURNS_PER_SHARING = 4, 15  # Joint fits are dear, so they keep in step with the budget.
SHARING_EVERY = 40  # Tasks. A joint fit costs as much as a brood, and leads to no new structure.
REDUCTION_BROODS, SHARING_QUOTAS = 2, 3  # A leader's simpler forms are likelier to win than a brood's.
REDUCE_EVERY = 5  # Turns. Only the leader is reduced sooner.
REDUCED_RANKS = 12  # Further behind, not even a form on the Pareto front is worth reducing.
ROUND_NUMBERS = (0.5, 1, 2)  # What a constant may be snapped to. With more, any value would be near one.
ROUND_ANGLES = (*ROUND_NUMBERS, math.pi, math.tau)
ROUND_EXPONENTS = (0.5, 1, 1.5, 2, 3, 4, 5, 6)
SHARP = 0.04  # The relative error of the groups' mean below which nearness to a round number is no chance.
SHARP_EXPONENT = 0.01  # The same for an exponent such as 1.5, as an absolute error.
MERGE_SLACK, MERGE_SHARP = 0.02, 0.05  # Two constants this close may be one, if they are known this well.
ZERO_ERRORS, ZERO_ERRORS_BY_CHANCE = 2, 3  # Standard errors from zero; the second over the root of groups.

# Relations among the groups' constants.
# Fewer groups obey some relation by chance; more constants cost too much.
RELATED_GROUPS, RELATED_CONSTANTS = 4, 7
RELATED_SHARE, RELATED_ERRORS = 0.6, 3  # A combination's scatter, beside that of its parts, and their errors.
RELATIONS = 3  # The steadiest combinations of each kind, which are tried.
PLAIN_NUMERATOR, PLAIN_DENOMINATOR = 32, 3  # Of the number in a relation.

# Differential equations.
CLOCK_UNITS = 4  # Of complexity, for a rate that uses time: along one trajectory, time can mimic any state.
NEAR_SERIES = 1.5  # A factor on one measured column's noise, beside another's, that is put up with.
SYSTEMS_BEHIND = 300.0  # Nats. A system that is further behind is not judged anew under other noise.
