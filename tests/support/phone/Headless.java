import java.io.File;
import org.edgekit.bench.Runner;

/** What the app's activities do, with stdout for a screen. */
public class Headless {
  public static void main(String[] arguments) throws Exception {
    Runner runner = new Runner(new File(arguments[0]), arguments[1]);
    System.out.println(runner.bundleNames());
    System.out.println(runner.measure(arguments[2]));
  }
}
