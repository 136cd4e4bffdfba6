"""The program model: functions, control flow and liveness, for either vendor."""
