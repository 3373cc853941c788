package io.tailrace.testbed;

import java.util.List;
import java.util.Optional;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.coprocessor.ObserverContext;
import org.apache.hadoop.hbase.coprocessor.RegionCoprocessor;
import org.apache.hadoop.hbase.coprocessor.RegionCoprocessorEnvironment;
import org.apache.hadoop.hbase.coprocessor.RegionObserver;
import org.apache.hadoop.hbase.regionserver.MiniBatchOperationInProgress;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Copies every put to one more row, as a local index does. That gives WAL entries whose rows are
 * out of order and repeat, which a client's batch never does.
 */
public final class MirrorObserver implements RegionCoprocessor, RegionObserver {
  static final String ROW = "mirror.row";

  @Override
  public Optional<RegionObserver> getRegionObserver() {
    return Optional.of(this);
  }

  @Override
  public void preBatchMutate(
      ObserverContext<RegionCoprocessorEnvironment> context, MiniBatchOperationInProgress<Mutation> batch) {
    byte[] row = Bytes.toBytes(context.getEnvironment().getRegion().getTableDescriptor().getValue(ROW));
    for (int i = 0; i < batch.size(); i++) {
      Put copy = new Put(row);
      for (List<Cell> family : batch.getOperation(i).getFamilyCellMap().values()) {
        for (Cell c : family) {
          copy.addColumn(CellUtil.cloneFamily(c), CellUtil.cloneQualifier(c), c.getTimestamp(), CellUtil.cloneValue(c));
        }
      }
      batch.addOperationsFromCP(i, new Mutation[] {copy});
    }
  }
}
