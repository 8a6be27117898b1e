package dev.frazil.bench;

import io.trino.tpch.Distributions;
import io.trino.tpch.LineItem;
import io.trino.tpch.LineItemGenerator;
import io.trino.tpch.Order;
import io.trino.tpch.OrderGenerator;
import io.trino.tpch.TextPool;
import java.util.List;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** Generates a {@link Dataset} of about the size asked for: the same rows on every run. */
final class Tpch {
  private static final int STANDARD_TEXT_BYTES = 300 << 20;
  private static final int LEAST_TEXT_BYTES = 1 << 20;
  private static final double LEAST_SCALE = 0.01;

  private final Distributions distributions = Distributions.getDefaultDistributions();
  private final Dataset dataset;
  private final long rows;
  private final TextPool text;

  Tpch(Dataset dataset, long rows) {
    // Comments are cut from one text. The standard one takes seconds to make, so a small dataset
    // gets a shorter one that still exceeds all its comments together.
    this(dataset, rows, (int) Math.min(STANDARD_TEXT_BYTES, LEAST_TEXT_BYTES + rows * 50));
  }

  private Tpch(Dataset dataset, long rows, int textBytes) {
    this.dataset = dataset;
    this.rows = rows;
    this.text = new TextPool(textBytes, distributions);
  }

  /** The least {@code l_orderkey} of each part. A part's keys all lie below the next part's. */
  static List<Long> firstLineItemKeys(long rows) {
    Tpch tpch = new Tpch(Dataset.LINEITEM, rows, LEAST_TEXT_BYTES);
    return Stream.iterate(0, part -> part < Dataset.PARTS, part -> part + 1)
        .map(part -> tpch.lineItems(part).iterator().next().getOrderKey())
        .toList();
  }

  Stream<Change> part(int part) {
    long partRows = rows / Dataset.PARTS;
    return dataset == Dataset.ORDERS
        ? OrderChanges.of(orders(part, partRows / OrderChanges.PER_KEY), part)
        : StreamSupport.stream(lineItems(part).spliterator(), false)
            .limit(partRows)
            .map(Tpch::insert);
  }

  private LineItemGenerator lineItems(int part) {
    // An order has four lines only on average, hence the margin.
    double scale = Math.max(LEAST_SCALE, rows * 1.05 / 6_000_000);
    return new LineItemGenerator(scale, part + 1, Dataset.PARTS, distributions, text);
  }

  private List<Order> orders(int part, long count) {
    double scale = Math.max(LEAST_SCALE, (count + 1.0) * Dataset.PARTS / 1_500_000);
    OrderGenerator orders = new OrderGenerator(scale, part + 1, Dataset.PARTS, distributions, text);
    return StreamSupport.stream(orders.spliterator(), false).limit(count).toList();
  }

  private static Change insert(LineItem item) {
    return new Change(
        Change.Kind.INSERT,
        List.of(
            item.getOrderKey(),
            item.getPartKey(),
            item.getSupplierKey(),
            item.getLineNumber(),
            item.getQuantity() * 100,
            item.getExtendedPriceInCents(),
            item.getDiscountPercent(),
            item.getTaxPercent(),
            item.getReturnFlag(),
            item.getStatus(),
            item.getShipDate(),
            item.getCommitDate(),
            item.getReceiptDate(),
            item.getShipInstructions(),
            item.getShipMode(),
            item.getComment()),
        true);
  }
}
