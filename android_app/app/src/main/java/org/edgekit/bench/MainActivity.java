package org.edgekit.bench;

import android.app.Activity;
import android.os.Bundle;
import android.view.View;
import android.view.ViewGroup;
import android.widget.Button;
import android.widget.TextView;
import java.io.IOException;

/** Lists the pushed bundles, and measures the one that is tapped. It takes no arguments. */
public class MainActivity extends Activity {
  private Runner runner;
  private ViewGroup buttons;

  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    setContentView(R.layout.main);
    runner = new Runner(getFilesDir(), getApplicationInfo().nativeLibraryDir);
    buttons = (ViewGroup) findViewById(R.id.bundles);
    for (final String name : runner.bundleNames()) {
      Button button = new Button(this);
      button.setAllCaps(false);
      button.setText(name);
      button.setOnClickListener(
          new View.OnClickListener() {
            @Override
            public void onClick(View view) {
              measure(name);
            }
          });
      buttons.addView(button);
    }
    show(getString(buttons.getChildCount() > 0 ? R.string.choose : R.string.no_bundles), "", true);
  }

  protected final void measure(final String name) {
    show(getString(R.string.running, name), "", false);
    new Thread("edgekit") {
      @Override
      public void run() {
        try {
          show(getString(R.string.finished, name), runner.measure(name), true);
        } catch (IOException error) {
          show(getString(R.string.failed, name, error.getMessage()), "", true);
        }
      }
    }.start();
  }

  private void show(final String status, final String table, final boolean isIdle) {
    runOnUiThread(
        new Runnable() {
          @Override
          public void run() {
            ((TextView) findViewById(R.id.status)).setText(status);
            ((TextView) findViewById(R.id.table)).setText(table);
            for (int i = 0; i < buttons.getChildCount(); i++) {
              buttons.getChildAt(i).setEnabled(isIdle);
            }
          }
        });
  }
}
