package org.edgekit;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** One of a classifier's classes, and how likely it is for a photo. */
public final class Label implements Comparable<Label> {
  public final int index;
  public final String name;
  public final float probability;

  private Label(int index, String name, float probability) {
    this.index = index;
    this.name = name;
    this.probability = probability;
  }

  /** The likeliest {@code count} classes by the softmax of {@code scores}, likeliest first. */
  public static List<Label> top(float[] scores, List<String> names, int count) {
    float highest = Float.NEGATIVE_INFINITY;
    for (float score : scores) {
      highest = Math.max(highest, score);
    }
    double sum = 0;
    for (float score : scores) {
      sum += Math.exp(score - highest);
    }
    List<Label> labels = new ArrayList<>();
    for (int i = 0; i < scores.length; i++) {
      labels.add(new Label(i, names.get(i), (float) (Math.exp(scores[i] - highest) / sum)));
    }
    Collections.sort(labels);
    return new ArrayList<>(labels.subList(0, Math.min(count, labels.size())));
  }

  @Override
  public int compareTo(Label other) {
    int order = Float.compare(other.probability, probability);
    return order != 0 ? order : Integer.compare(index, other.index);
  }

  @Override
  public String toString() {
    return name + " (" + Math.round(100 * probability) + "%)";
  }
}
