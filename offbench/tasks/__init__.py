"""What is known of an environment. Simulators are imported only when one is built."""
