package com.google.ai.edge.litert;

public class TensorBuffer implements AutoCloseable {
  float[] values;

  public void writeFloat(float[] given) throws LiteRtException { values = given; }

  public float[] readFloat() throws LiteRtException { return values; }

  public void close() {}
}
