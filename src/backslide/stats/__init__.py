"""The statistics under the gate and blame. Pure: nothing here draws a reply."""
