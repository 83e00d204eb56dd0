"""Checks a request's `slot_s` and `ledger` against the rest of it."""

from placement.models.errors import InputError, UnsupportedError
from placement.models.grouping import require_unique
from placement.models.ledger import Booking, Ledger
from placement.models.limits import MAX_SLOTS_AHEAD
from placement.models.quantities import amounts_of
from placement.models.request import Request
from placement.models.resolved import GPU, WHOLE, Fleet
from placement.models.wording import placed_under, show

_AS_IT_CAME = "Send the ledger as it came"


def require_sound_slots(request: Request, fleet: Fleet) -> None:
    """Raises `InputError`."""
    options, ledger = request.options, request.ledger
    if options.slot_s and options.solver not in ("auto", "pd_ors", "gadget"):
        raise UnsupportedError("options.slot_s", f"{options.solver} has no slots", "Leave it out", options.slot_s)
    if not ledger:
        return
    if options.solver != "pd_ors":
        problem = f"{options.solver} would not keep the promises in a ledger"
        raise UnsupportedError("ledger", problem, "Leave it out, or use the solver pd_ors")
    if options.slot_s not in (None, ledger.slot_s):
        problem = f"the ledger's slots last {ledger.slot_s:g} s"
        raise InputError("options.slot_s", problem, "Leave it out", options.slot_s)
    for name, prices in ledger.prices.items():
        if prices.low > prices.high:
            raise InputError(f"ledger.prices.{name}.low", "this is above high", "Lower it", prices.low)
    require_unique([booking.job for booking in ledger.bookings], "booking", "ledger.bookings[{}].job".format)
    listed = {job.name for job in request.jobs}
    for index, booking in enumerate(ledger.bookings):
        try:
            if booking.job in listed:
                problem = f"job {show(booking.job)} has its room already, and is in jobs too"
                raise InputError("job", problem, "List only new jobs, or remove this booking", booking.job)
            _require_sound_resources(booking)
            _require_sound_stays(booking, ledger, fleet)
        except InputError as error:
            raise placed_under(f"ledger.bookings[{index}]", error) from None


def _require_sound_resources(booking: Booking) -> None:
    for position, resources in enumerate(booking.resources):
        try:
            if amounts_of(resources).get(GPU, 0) % WHOLE:
                raise InputError("", "only whole GPUs are booked", _AS_IT_CAME, resources)
        except InputError as error:
            raise placed_under(f"resources[{position}]", error) from None


def _require_sound_stays(booking: Booking, ledger: Ledger, fleet: Fleet) -> None:
    for position, stay in enumerate(booking.stays):
        if not stay.slot < stay.end <= ledger.slot + MAX_SLOTS_AHEAD:
            problem = f"a stay ends after it begins, and within {MAX_SLOTS_AHEAD:,} slots of the ledger's"
            raise InputError(f"stays[{position}].end", problem, _AS_IT_CAME, stay.end)
        for node, counts in stay.tasks.items():
            if node not in fleet.index:
                remedy = "List it with schedulable false, or remove the bookings on it"
                raise InputError(f"stays[{position}].tasks", f"unknown node {show(node)}", remedy, node)
            if len(counts) != len(booking.resources):
                problem = f"node {show(node)} needs a count for each of the {len(booking.resources)} resources entries"
                raise InputError(f"stays[{position}].tasks", problem, _AS_IT_CAME, counts)
