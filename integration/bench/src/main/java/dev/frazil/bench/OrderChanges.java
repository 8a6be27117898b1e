package dev.frazil.bench;

import io.trino.tpch.Order;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.stream.Stream;

/**
 * Turns orders into a change stream. Each order is inserted, updated soon after, and at a random
 * later point updated again or, one time in ten, deleted. So the second change nearly always shares
 * a checkpoint with the first, and the third often falls in a later one.
 */
final class OrderChanges {
  static final int PER_KEY = 3;

  /** The most orders that are inserted between an order and its first update. */
  private static final int SOON = 1000;

  private static final List<String> STATUSES = List.of("O", "P", "F");

  private OrderChanges() {}

  static Stream<Change> of(List<Order> orders, long seed) {
    Random random = new Random(seed);
    int count = orders.size();
    // Time runs on after the last insert, or the last changes would crowd in behind their inserts.
    int end = count + count / 4 + SOON + 1;
    // The time is in the high half, so that sorting orders the changes.
    long[] schedule = new long[count * PER_KEY];
    for (int order = 0; order < count; order++) {
      int second = order + random.nextInt(SOON);
      int[] times = {order, second, random.nextInt(second, end)};
      for (int step = 0; step < PER_KEY; step++) {
        int id = order * PER_KEY + step;
        schedule[id] = ((long) times[step] << 32) | id;
      }
    }
    Arrays.sort(schedule);
    return Arrays.stream(schedule)
        .mapToInt(entry -> (int) entry)
        .mapToObj(id -> change(orders.get(id / PER_KEY), id % PER_KEY));
  }

  static Change withTextKey(Change change) {
    List<Object> values = new ArrayList<>(change.values());
    SplittableRandom random = new SplittableRandom((Long) values.get(0));
    values.set(0, new UUID(random.nextLong(), random.nextLong()).toString());
    return new Change(change.kind(), values, change.survives());
  }

  private static Change change(Order order, int step) {
    boolean last = step == PER_KEY - 1;
    boolean deleted = last && order.getRowNumber() % 10 == 0;
    long price = order.getTotalPriceInCents();
    return new Change(
        step == 0 ? Change.Kind.INSERT : deleted ? Change.Kind.DELETE : Change.Kind.UPDATE,
        List.of(
            order.getOrderKey(),
            order.getCustomerKey(),
            STATUSES.get(step),
            price + price * step / 100,
            order.getOrderDate(),
            order.getOrderPriority(),
            order.getClerk(),
            order.getShipPriority(),
            order.getComment()),
        last && !deleted);
  }
}
