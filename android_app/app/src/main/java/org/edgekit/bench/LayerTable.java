package org.edgekit.bench;

import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Median time by layer and engine, from the scheduler's records. edgekit writes layers.tsv after a
 * run, with the layer of each of an engine's events; until then there are only totals.
 */
final class LayerTable {
  private static final String TOTAL = "total";
  private static final Pattern NUMBER = Pattern.compile("([0-9.]+)");
  private static final Pattern EVENT_TIME = Pattern.compile("\"ms\": ([0-9.]+)");

  private final Map<String, List<String>> eventLayers = new HashMap<>();
  private final Map<String, Map<String, List<Double>>> times = new LinkedHashMap<>();
  private final Map<String, String> lastWords = new HashMap<>();
  private final StringBuilder notes = new StringBuilder();

  static LayerTable read(File records, File layerNames) throws IOException {
    LayerTable table = new LayerTable();
    if (layerNames.isFile()) {
      for (String[] fields : rows(layerNames, -1)) {
        table.eventLayers.put(fields[0], Arrays.asList(fields).subList(1, fields.length));
      }
    }
    List<String[]> round = new ArrayList<>();
    for (String[] record : rows(records, 3)) {
      if (record[0].equals("time") || record[0].equals("profile")) {
        round.add(record);
      } else if (record[0].equals("round")) {
        if (record[2].contains("\"counts\": true")) {
          table.addRound(round);
        }
        round.clear();
      } else if (record[0].equals("describe") && record[2].contains("\"software\": true")) {
        table.notes.append('\n').append(record[1]).append(" ran on a SOFTWARE GPU");
      } else if (record[0].equals("log")) {
        table.lastWords.put(record[1], ": " + record[2]);
      } else if (record[0].equals("failed")) {
        String cause = table.lastWords.get(record[1]);
        table.notes.append('\n').append(record[1]).append(" failed").append(cause == null ? "" : cause);
      }
    }
    return table;
  }

  // The first run of a turn only brings the engine back into the caches.
  private void addRound(List<String[]> records) {
    for (String[] record : records) {
      String engine = record[1];
      List<String> layers = eventLayers.get(engine);
      if (record[0].equals("time")) {
        List<Double> totals = numbers(NUMBER, record[2]);
        samples(engine, TOTAL).addAll(totals.subList(1, totals.size()));
      } else if (layers != null && !layers.isEmpty()) {
        List<Double> events = numbers(EVENT_TIME, record[2]);
        for (int start = layers.size(); start + layers.size() <= events.size(); start += layers.size()) {
          addRun(engine, layers, events.subList(start, start + layers.size()));
        }
      }
    }
  }

  private void addRun(String engine, List<String> layers, List<Double> events) {
    Map<String, Double> sums = new LinkedHashMap<>();
    for (int i = 0; i < layers.size(); i++) {
      Double sum = sums.get(layers.get(i));
      sums.put(layers.get(i), events.get(i) + (sum == null ? 0 : sum));
    }
    for (Map.Entry<String, Double> sum : sums.entrySet()) {
      samples(engine, sum.getKey()).add(sum.getValue());
    }
  }

  private List<Double> samples(String engine, String layer) {
    if (!times.containsKey(engine)) {
      times.put(engine, new LinkedHashMap<String, List<Double>>());
    }
    if (!times.get(engine).containsKey(layer)) {
      times.get(engine).put(layer, new ArrayList<Double>());
    }
    return times.get(engine).get(layer);
  }

  @Override
  public String toString() {
    Set<String> layers = new LinkedHashSet<>();
    for (Map<String, List<Double>> engine : times.values()) {
      layers.addAll(engine.keySet());
    }
    int width = "layer".length();
    for (String layer : layers) {
      width = Math.max(width, layer.length());
    }
    StringBuilder text = new StringBuilder(String.format("%-" + width + "s", "layer"));
    for (String engine : times.keySet()) {
      text.append(cell(engine, engine));
    }
    for (String layer : layers) {
      text.append(String.format("\n%-" + width + "s", layer));
      for (String engine : times.keySet()) {
        text.append(cell(engine, median(times.get(engine).get(layer))));
      }
    }
    return text.append('\n').append(notes).toString();
  }

  private static String cell(String engine, String text) {
    return String.format("%" + Math.max(15, engine.length() + 2) + "s", text);
  }

  private static String median(List<Double> samples) {
    if (samples == null) {
      return "-";
    }
    Collections.sort(samples);
    double middle = (samples.get((samples.size() - 1) / 2) + samples.get(samples.size() / 2)) / 2;
    return String.format(Locale.ROOT, "%.3f", middle);
  }

  private static List<Double> numbers(Pattern pattern, String text) {
    List<Double> numbers = new ArrayList<>();
    for (Matcher matcher = pattern.matcher(text); matcher.find(); ) {
      numbers.add(Double.valueOf(matcher.group(1)));
    }
    return numbers;
  }

  private static List<String[]> rows(File file, int mostFields) throws IOException {
    List<String[]> rows = new ArrayList<>();
    try (BufferedReader reader = new BufferedReader(new InputStreamReader(new FileInputStream(file), "UTF-8"))) {
      for (String line = reader.readLine(); line != null; line = reader.readLine()) {
        rows.add(line.split("\t", mostFields));
      }
    }
    return rows;
  }
}
