import json


class GetBooking:
    @staticmethod
    def invoke(data, code):
        return json.dumps(data["bookings"][code])

    @staticmethod
    def get_info():
        return {
            "type": "function",
            "function": {
                "name": "get_booking",
                "description": "Show a booking.",
                "parameters": {
                    "type": "object",
                    "properties": {"code": {"type": "string"}},
                    "required": ["code"],
                },
            },
        }


class ChangeBooking:
    @staticmethod
    def invoke(data, code, changes):
        booking = data["bookings"][code]
        booking.update(changes)
        booking["riders"].sort()  # in place, so in the list that it was given
        return "Changed."

    @staticmethod
    def get_info():
        return {
            "type": "function",
            "function": {
                "name": "change_booking",
                "description": "Change a booking's day or riders.",
                "parameters": {
                    "type": "object",
                    "properties": {"code": {"type": "string"}, "changes": {"type": "object"}},
                    "required": ["code", "changes"],
                },
            },
        }


class HandOver:
    @staticmethod
    def invoke(data, summary):
        return "Handed over."

    @staticmethod
    def get_info():
        return {
            "type": "function",
            "function": {
                "name": "transfer_to_human_agents",
                "description": "Pass the customer to a person.",
                "parameters": {
                    "type": "object",
                    "properties": {"summary": {"type": "string"}},
                    "required": ["summary"],
                },
            },
        }


ALL_TOOLS = [GetBooking, ChangeBooking, HandOver]
