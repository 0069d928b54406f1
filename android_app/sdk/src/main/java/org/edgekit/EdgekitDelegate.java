package org.edgekit;

import org.tensorflow.lite.Delegate;

/**
 * edgekit's sparse kernels, for {@code Interpreter.Options.addDelegate}. Close it after the
 * interpreter.
 */
public final class EdgekitDelegate implements Delegate {
  static {
    System.loadLibrary("edgekit_jni");
  }

  private long handle;

  /** Uses as many threads as the interpreter. */
  public EdgekitDelegate() {
    this(0);
  }

  /** Uses from 1 to 256 threads, or with 0 as many as the interpreter. */
  public EdgekitDelegate(int threads) {
    handle = create(threads);
    if (handle == 0) {
      throw new IllegalArgumentException("threads must be from 0 to 256, not " + threads);
    }
  }

  @Override
  public synchronized long getNativeHandle() {
    if (handle == 0) {
      throw new IllegalStateException("the delegate is closed");
    }
    return handle;
  }

  @Override
  public synchronized void close() {
    destroy(handle);
    handle = 0;
  }

  private static native long create(int threads);

  private static native void destroy(long handle);
}
