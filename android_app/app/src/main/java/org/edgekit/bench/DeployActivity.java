package org.edgekit.bench;

import android.os.Bundle;
import android.view.WindowManager.LayoutParams;

/** Measures the bundle that adb names. */
public final class DeployActivity extends MainActivity {
  private static final long SETTLING_MS = 1000;

  private boolean isPending;

  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    // An app behind the lock screen is moved to the slow cores.
    getWindow().addFlags(LayoutParams.FLAG_TURN_SCREEN_ON | LayoutParams.FLAG_SHOW_WHEN_LOCKED);
    isPending = state == null;
  }

  // Android gives an app the fast cores only a moment after it comes to the front.
  @Override
  public void onWindowFocusChanged(boolean hasFocus) {
    super.onWindowFocusChanged(hasFocus);
    if (hasFocus && isPending) {
      isPending = false;
      Runnable start =
          new Runnable() {
            @Override
            public void run() {
              measure(getIntent().getStringExtra("bundle"));
            }
          };
      getWindow().getDecorView().postDelayed(start, SETTLING_MS);
    }
  }
}
