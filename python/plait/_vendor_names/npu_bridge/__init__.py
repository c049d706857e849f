from plait._aliases import give_way_to_vendor

give_way_to_vendor(__name__)
