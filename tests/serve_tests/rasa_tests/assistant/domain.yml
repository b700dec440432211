version: "3.1"
intents: [book_flight, inform, faq, choose_meal]
entities:
- city:
    roles: [origin, destination]
- cabin
- meal
- time
- number
- amount-of-money
slots:
  destination:
    type: text
    influence_conversation: false
    mappings:
    - {type: from_entity, entity: city, role: destination}
  cabin:
    type: text
    influence_conversation: false
    mappings:
    - {type: from_entity, entity: cabin}
  meal:
    type: text
    influence_conversation: false
    mappings:
    - {type: from_entity, entity: meal}
  day:
    type: any
    mappings:
    - {type: from_entity, entity: time}
  seats:
    type: any
    mappings:
    - {type: from_entity, entity: number}
  budget:
    type: any
    mappings:
    - {type: from_entity, entity: amount-of-money}
forms:
  flight_form:
    required_slots: [destination, cabin]
responses:
  utter_ask_destination:
  - text: Where to?
  utter_ask_cabin:
  - text: Which cabin to {destination}?
  utter_booked:
  - text: Booked {seats} in {cabin} to {destination} on {day}, under {budget}. A meal?
    buttons:
    - {title: Vegan, payload: '/choose_meal{{"meal": "vegan"}}'}
  utter_meal:
  - text: One {meal} meal.
  utter_faq/hours:
  - text: We open at nine.
  utter_faq/luggage:
  - text: One bag is free.
  utter_rephrase:
  - text: Please say that another way.
