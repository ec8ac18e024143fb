import java.lang.management.ManagementFactory;
import java.util.concurrent.Phaser;

/** Deadlocks two threads in grab(), says so, and waits for its standard input to end. */
public class Deadlock {
	static final Phaser bothHoldOne = new Phaser(2);

	static void grab(Object first, Object second) {
		synchronized (first) {
			bothHoldOne.arriveAndAwaitAdvance();
			synchronized (second) {
				throw new AssertionError("no deadlock");
			}
		}
	}

	public static void main(String[] arguments) throws Exception {
		Object a = new Object(), b = new Object();
		new Thread(() -> grab(a, b), "left \"hand\"").start();
		new Thread(() -> grab(b, a), "right").start();
		while (ManagementFactory.getThreadMXBean().findDeadlockedThreads() == null)
			Thread.sleep(10);
		System.out.println("deadlocked");
		System.in.read();
		System.exit(0);
	}
}
