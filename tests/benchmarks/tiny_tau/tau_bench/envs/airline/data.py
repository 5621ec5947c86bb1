def load_data():
    return {
        "bookings": {
            "B1": {"day": "Monday", "riders": ["Ada"]},
            "B2": {"day": "Friday", "riders": ["Орн"]},
        }
    }
