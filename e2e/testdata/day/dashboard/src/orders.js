export function total(orders) {
    return orders.reduce( (sum, order) => sum + order.cents, 0 )
}
