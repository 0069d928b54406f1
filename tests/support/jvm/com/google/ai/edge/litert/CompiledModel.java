package com.google.ai.edge.litert;

import android.content.res.AssetManager;
import java.io.File;
import java.util.Map;

/** Has the signatures of LiteRT's Kotlin class, and calls the real LiteRT through compiled_jni.c. */
public class CompiledModel implements AutoCloseable {
  static {
    System.load(System.getProperty("bridge"));
  }

  public static class CpuOptions {
    public CpuOptions(Integer threads, Integer flags, String cache) {}
  }

  public static class Options {
    public Options(Accelerator... accelerators) {}

    public void setCpuOptions(CpuOptions options) {}
  }

  public static CompiledModel create(AssetManager assets, String name, Options options, Environment environment)
      throws LiteRtException {
    open(System.getProperty("litert"), new File(System.getProperty("assets"), name).getPath(), environment.accelerator);
    return new CompiledModel();
  }

  public TensorBuffer createInputBuffer(String name, String signature) throws LiteRtException {
    return new TensorBuffer();
  }

  public TensorBuffer createOutputBuffer(String name, String signature) throws LiteRtException {
    return new TensorBuffer();
  }

  public void run(Map<String, TensorBuffer> inputs, Map<String, TensorBuffer> outputs, String signature)
      throws LiteRtException {
    Map.Entry<String, TensorBuffer> input = inputs.entrySet().iterator().next();
    for (Map.Entry<String, TensorBuffer> output : outputs.entrySet()) {
      output.getValue().values = invoke(input.getKey(), input.getValue().values, output.getKey());
    }
  }

  public void close() {}

  private static native void open(String library, String model, long accelerator);

  private static native float[] invoke(String inputName, float[] input, String outputName);
}
