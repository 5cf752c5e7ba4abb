import { type DatabaseSyncInstance, enhance } from '@photostructure/sqlite';

export type Order = { id: string; item: string; cents: number; refunded: number };

/** One customer's view of the shop's database. */
export interface Shop {
  orders(): Order[];
  /** The same `key` never pays twice. */
  refund(key: string, orderId: string, cents: number): void;
}

export const RETURNS_POLICY = 'We refund anything that is faulty or unused, within 30 days of its delivery.';

export const TABLES = `
  CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, customer TEXT, item TEXT, cents INTEGER);
  CREATE TABLE IF NOT EXISTS refunds (key TEXT PRIMARY KEY, order_id TEXT, cents INTEGER);`;

const ORDERS = `
  SELECT id, item, cents, (SELECT coalesce(sum(cents), 0) FROM refunds WHERE order_id = id) AS refunded
  FROM orders WHERE customer = ?`;

export function shopOf(db: DatabaseSyncInstance, customer: string): Shop {
  const orders = (): Order[] => db.prepare(ORDERS).all(customer) as Order[];
  const refund = enhance(db).transaction((key: string, orderId: string, cents: number) => {
    if (db.prepare('SELECT 1 FROM refunds WHERE key = ?').get(key)) return;
    // Checked again here, since the order may have changed while the refund waited for approval.
    const problem = whyNotRefundable(orders(), orderId, cents);
    if (problem) throw new Error(problem);
    db.prepare('INSERT INTO refunds VALUES (?, ?, ?)').run(key, orderId, cents);
  });
  return { orders, refund };
}

export function whyNotRefundable(orders: readonly Order[], orderId: string, cents: number): string | undefined {
  const order = orders.find(({ id }) => id === orderId);
  if (!order) return `This customer has no order ${orderId}.`;
  const left = order.cents - order.refunded;
  return cents > left ? `Only ${left} cents of order ${orderId} are left to refund.` : undefined;
}
