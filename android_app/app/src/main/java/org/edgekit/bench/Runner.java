package org.edgekit.bench;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** The bundles that edgekit has pushed, and the C runner that measures them. */
public final class Runner {
  static {
    System.loadLibrary("edgekit_jni");
  }

  // Two measurements at once would spoil each other.
  private static final Object TURN = new Object();

  private final File bundles;
  private final String libraryFolder;

  public Runner(File filesFolder, String libraryFolder) {
    this.bundles = new File(filesFolder, "bundles");
    this.libraryFolder = libraryFolder;
  }

  public List<String> bundleNames() {
    List<String> names = new ArrayList<>();
    File[] folders = bundles.listFiles();
    for (File folder : folders == null ? new File[0] : folders) {
      if (new File(folder, "plan.tsv").isFile()) {
        names.add(folder.getName());
      }
    }
    Collections.sort(names);
    return names;
  }

  /** Returns the per-layer table. It takes minutes and pins its thread, so give it one of its own. */
  public String measure(String name) throws IOException {
    if (!bundleNames().contains(name)) {
      throw new IOException("there is no such bundle");
    }
    File folder = new File(bundles, name);
    File records = new File(folder, "records.tsv");
    synchronized (TURN) {
      if (!conduct(folder.getPath(), libraryFolder, records.getPath())) {
        throw new IOException("the runner failed; deploy the bundle again");
      }
      return LayerTable.read(records, new File(folder, "layers.tsv")).toString();
    }
  }

  private static native boolean conduct(String folder, String libraryFolder, String records);
}
