"""What the agent can do."""


def order_status(number: int) -> str:
    return f"Order {number}: shipped."


def refund(number: int) -> str:
    return f"Refund {number}: approved."


def invoice(number: int) -> str:
    return f"Invoice {number}: sent."


def stock(number: int) -> str:
    return f"Item {number}: available."


def warranty(number: int) -> str:
    return f"Warranty {number}: valid."


def customer(number: int) -> str:
    return f"Customer {number}: active."


def coupon(number: int) -> str:
    return f"Coupon {number}: expired."


def ticket(number: int) -> str:
    return f"Ticket {number}: open."


TOOLS = {
    tool.__name__: tool
    for tool in (order_status, refund, invoice, stock, warranty, customer, coupon, ticket)
}
